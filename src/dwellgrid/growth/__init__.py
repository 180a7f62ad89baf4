"""Grow cities outward and upward.

`sites` says where cities can grow, and `demand` how much each region must. A method, `auto` or
`meca`, ranks the sites, and the `automaton` builds on them. `simulate` runs each scenario,
`housing` fits the population model's layers to what has grown, and `findings` fills the summary.
"""

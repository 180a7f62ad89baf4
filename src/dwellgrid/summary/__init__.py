"""The records that `summary.json` is made of. Jobs build them, and the report reads them."""

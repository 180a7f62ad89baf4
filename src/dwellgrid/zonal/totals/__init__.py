"""What only `totals` needs: to open what it is asked, to sum that, and to lay out the table."""

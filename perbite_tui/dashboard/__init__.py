"""`perbite watch`. Users' text reaches the screen only as `rich.text.Text`, never as markup."""

"""From an eating video to the states of its plate."""

"""The ready-made models, which need no tuning: an encoder, members and a head."""

"""The models: chat models behind an API, and small ones in this process. Only here is torch ever imported."""

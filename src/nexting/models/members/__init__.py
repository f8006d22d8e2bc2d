"""The methods that vote in a ready-made model, one in each file."""

from nexting.models.example import FIRST_COLUMN
from nexting.models.members.member import Member
from nexting.state import array

__all__ = ["FIRST_COLUMN", "Member", "array"]

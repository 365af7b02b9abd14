"""Which training questions are set aside."""

import zlib


def held_out(question_id: str) -> bool:
    """One question in eight never trains an adapter. Weights, thresholds and settings are fitted on those."""
    return zlib.crc32(question_id.encode()) % 8 == 0

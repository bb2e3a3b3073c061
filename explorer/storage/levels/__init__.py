"""The kinds of level that a format is made of, by their letters."""

from explorer.storage.levels.compressed import Compressed
from explorer.storage.levels.dense import Dense
from explorer.storage.levels.kind import Kind
from explorer.storage.levels.singleton import Singleton

DENSE, COMPRESSED = Dense("d"), Compressed("s")
KINDS: dict[str, Kind] = {
    kind.letter: kind
    for kind in (DENSE, COMPRESSED, Compressed("u", unique=False), Singleton("c", unique=False), Singleton("q"))
}

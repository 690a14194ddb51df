"""One file per family. Row t of every feature depends only on bars up to t."""

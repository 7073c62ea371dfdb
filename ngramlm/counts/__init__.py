"""The n-gram count trie and its construction in memory."""

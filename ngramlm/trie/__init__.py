"""The sorted columnar trie that counts and models share."""

"""Whether imagery shows its ground: two tiny networks, for cloud and for enlargement, used with every detector."""

"""The nine groups of the 71 features. Each measures one flow's packets into its row."""

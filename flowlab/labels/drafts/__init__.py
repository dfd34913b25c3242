"""Forms of truth that become the text of a pack, which a dataset stores and a user can edit."""

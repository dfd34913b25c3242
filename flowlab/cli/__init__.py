"""Arguments become one call of a public function."""

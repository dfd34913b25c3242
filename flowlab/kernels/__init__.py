"""The compile decorators, and what compiled code needs to read bytes and hold memory."""

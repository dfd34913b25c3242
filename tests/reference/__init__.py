"""A slow, plain flow meter, written from the definitions. It shares no code with flowlab.

It sorts the whole capture in memory, and leaves tunnels shut.
"""

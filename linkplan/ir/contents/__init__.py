"""Reading and changing one part of a module, such as its flags or its debug info."""

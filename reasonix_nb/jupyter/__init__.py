"""This kernel's agents, actions from the page, and the panel."""

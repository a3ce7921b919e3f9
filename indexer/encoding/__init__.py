"""All that is fitted to a collection, and how it turns stored features into what an engine holds."""

"""The public classes. They are thin: each joins the layers below."""

"""What people read: presentations of finished tables."""

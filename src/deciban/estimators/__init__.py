"""The two public classes and scikit-learn's protocol."""

"""The compiled inner loop of the SVM."""

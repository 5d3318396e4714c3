"""Does the model suit the data?"""

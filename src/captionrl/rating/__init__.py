"""The slides' human evaluation: a page on which people grade captions, and what their returned files say."""

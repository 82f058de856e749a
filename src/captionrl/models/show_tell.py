"""Show and Tell (Vinyals et al., 2015): FC's layout with a plain LSTM cell."""

from captionrl.models.fc import FC


class ShowTell(FC):
    gate_count = 4

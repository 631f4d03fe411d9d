"""The simulator's truth log, and figures worked out from it without the product's code."""

import itertools
import json
from collections import defaultdict

import numpy as np


class Truth:
    def __init__(self, path):
        self.events = defaultdict(list)
        with path.open() as file:
            for line in file:
                if line.endswith("\n"):
                    event = json.loads(line)
                    self.events[event["event"]].append(event)
        self.done_s = self.column("io", "at_s")
        self.arrived_s = self.column("io", "arrived_s")
        self._connections = self.column("io", "connection")
        self._step_s = self.column("power", "at_s")
        self._step_w = self.column("power", "watts")

    def column(self, event, key):
        return np.array([entry[key] for entry in self.events[event]])

    @property
    def commands(self):
        return [entry["command"] for entry in self.events["command"]]

    @property
    def states(self):
        """Each change of the drive's state."""
        return [state for state, _ in itertools.groupby(self.column("state", "state").tolist())]

    def written(self, name):
        return [entry["value"] for entry in self.events["setting"] if entry["name"] == name]

    @property
    def link_policies(self):
        return self.written("link_power_management_policy")

    def shares(self, start_s, end_s):
        """Of the time, for each power that the drive drew."""
        spans_s = np.diff(np.clip(np.append(self._step_s, np.inf), start_s, end_s))
        shares = defaultdict(float)
        for watts, span_s in zip(self._step_w[spans_s > 0], spans_s[spans_s > 0], strict=True):
            shares[round(watts, 6)] += span_s / (end_s - start_s)
        return dict(shares)

    def host_s(self, run_s, stream=-1):
        """When the sample at this run time was really taken."""
        start = self.events["stream_start"][stream]
        return start["at_s"] + run_s * start["period_s"] / start["nominal_s"]

    def mean_w(self, start_s, end_s):
        edges_s = np.clip(np.append(self._step_s, np.inf), start_s, end_s)
        return float(np.diff(edges_s) @ self._step_w) / (end_s - start_s)

    def max_w(self, start_s, end_s):
        first = np.searchsorted(self._step_s, start_s) - 1
        return self._step_w[first : np.searchsorted(self._step_s, end_s)].max()

    def ios(self, start_s, end_s):
        return int(((self.done_s > start_s) & (self.done_s <= end_s)).sum())

    def job_edges_s(self, start_s, end_s):
        """The first and last I/O of the job that ran through the middle of this stretch."""
        middle = np.abs(self.done_s - (start_s + end_s) / 2).argmin()
        job = self._connections == self._connections[middle]
        return self.arrived_s[job].min(), self.done_s[job].max()

    def common_edges_s(self, start_s, end_s):
        """When every thread that worked in the middle of this stretch was working."""
        quarter_s = (end_s - start_s) / 4
        middle = (self.done_s > start_s + quarter_s) & (self.done_s < end_s - quarter_s)
        threads = [self._connections == it for it in np.unique(self._connections[middle])]
        return (
            max(self.arrived_s[thread].min() for thread in threads),
            min(self.done_s[thread].max() for thread in threads),
        )

"""The file formats of the domain: questions, trajectories, results and labels."""

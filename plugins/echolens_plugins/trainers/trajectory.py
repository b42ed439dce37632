"""The default trainer."""

from echolens import Reconstruction, Trainer, Training, train_trajectory


class TrajectoryTrainer(Trainer):
    """Solves for every state at every sample by weak-constraint 4D-Var, with noise levels by marginal likelihood."""

    def train(self, training: Training) -> Reconstruction:
        return train_trajectory(training.recordings, training.system, training.integrator, training.seed)

"""What a policy controls: MuJoCo robots and Gymnasium environments, and the tasks set on them."""

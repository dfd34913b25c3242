from flowlab.learn.thresholds.policy import AlertRule

Rule = AlertRule

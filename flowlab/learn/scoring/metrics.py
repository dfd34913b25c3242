from flowlab.learn.scoring.assessment import interval as interval

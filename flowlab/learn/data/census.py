from flowlab.learn.scoring.results import Census as Census

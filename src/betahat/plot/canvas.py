from betahat.plot.figure import PlotFigure

Sheet = PlotFigure

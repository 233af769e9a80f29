from trialwise.cli.app import main as main

"""What every layer needs: refusals, patches, and knowing whose code is running."""

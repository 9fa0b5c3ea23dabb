"""What the hot loop measures, all compiled: scores, each confounder's tie to the label, and windows."""

"""The hot loop, all compiled: takes records in order, lets messages wait, and joins labels to them."""

"""How common each class is, period by period and group by group. docs/shares.md has the method."""

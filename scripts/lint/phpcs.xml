<?xml version="1.0"?>
<ruleset name="examples">
  <rule ref="PSR12"/>
  <rule ref="Generic.PHP.RequireStrictTypes"/>
</ruleset>

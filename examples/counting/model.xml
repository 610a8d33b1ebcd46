<!-- Counts the solutions of a Boolean formula, cutting it in two wherever it is too hard. -->
<model>
  <parameter><name>formula</name><extension>cnf</extension></parameter>
  <parameter><name>halves</name><extension>cnf</extension><list>2</list></parameter>
  <parameter><name>counts</name><extension>txt</extension><list>2</list></parameter>
  <parameter><name>count</name><extension>txt</extension></parameter>

  <module><name>enumerate</name><parameters>a > b</parameters>
    <signature>./sat count {a} > {b}</signature></module>
  <module><name>cut</name><parameters>a > b[]</parameters>
    <signature>./sat cut {a} {b}</signature></module>
  <module><name>add</name><parameters>a[] > b</parameters>
    <signature>./sat add {a} > {b}</signature></module>

  <operation><name>whole</name><parameters>formula > count</parameters><module_name>enumerate</module_name>
    <split_condition>./sat is-hard {a}</split_condition><task_name>by_halves</task_name></operation>
  <operation><name>cut</name><parameters>formula > halves</parameters><module_name>cut</module_name></operation>
  <operation><name>half</name><parameters>halves > counts</parameters><module_name>enumerate</module_name>
    <split_condition>./sat is-hard {a}</split_condition><task_name>by_halves</task_name></operation>
  <operation><name>add</name><parameters>counts > count</parameters><module_name>add</module_name></operation>

  <task><name>main</name><parameters>formula > count</parameters></task>
  <task><name>by_halves</name><parameters>formula > count</parameters><operations>cut, half, add</operations></task>
</model>

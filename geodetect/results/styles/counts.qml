<!DOCTYPE qgis>
<qgis version="3.22.0" styleCategories="Symbology|Labeling" labelsEnabled="1">
  <renderer-v2 type="singleSymbol">
    <symbols>
      <symbol name="0" type="fill">
        <layer class="SimpleFill">
          <Option type="Map">
            <Option name="color" type="QString" value="0,0,0,0"/>
            <Option name="outline_color" type="QString" value="191,90,242,255"/>
            <Option name="outline_style" type="QString" value="solid"/>
            <Option name="outline_width" type="QString" value="0.5"/>
            <Option name="outline_width_unit" type="QString" value="MM"/>
          </Option>
        </layer>
      </symbol>
    </symbols>
  </renderer-v2>
  <labeling type="simple">
    <settings>
      <text-style fieldName="coalesce(to_string(&quot;count&quot;), 'not covered')" isExpression="1" fontSize="10" fontWeight="75" textColor="255,255,255,255">
        <text-buffer bufferDraw="1" bufferSize="0.8" bufferColor="0,0,0,255"/>
      </text-style>
      <placement placement="8"/>
      <rendering scaleVisibility="1" scaleMin="0" scaleMax="10000000"/>
    </settings>
  </labeling>
</qgis>

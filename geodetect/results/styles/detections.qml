<!DOCTYPE qgis>
<qgis version="3.22.0" styleCategories="Symbology|Labeling|Forms" labelsEnabled="1">
  <renderer-v2 type="RuleRenderer">
    <rules key="root">
      <rule key="rule0" symbol="0" label="Confident (0.7 or more)" filter="review IS NULL AND score &gt;= 0.7"/>
      <rule key="rule1" symbol="1" label="Less sure" filter="ELSE"/>
      <rule key="rule2" symbol="2" label="Accepted or drawn" filter="lower(trim(review)) IN ('accept', 'accepted', 'drawn') OR (review IS NULL AND score IS NULL)"/>
      <rule key="rule3" symbol="3" label="Rejected" filter="lower(trim(review)) IN ('reject', 'rejected')"/>
    </rules>
    <symbols>
      <symbol name="0" type="fill">
        <layer class="SimpleFill">
          <Option type="Map">
            <Option name="color" type="QString" value="0,0,0,0"/>
            <Option name="outline_color" type="QString" value="255,45,85,255"/>
            <Option name="outline_style" type="QString" value="solid"/>
            <Option name="outline_width" type="QString" value="0.6"/>
            <Option name="outline_width_unit" type="QString" value="MM"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="1" type="fill">
        <layer class="SimpleFill">
          <Option type="Map">
            <Option name="color" type="QString" value="0,0,0,0"/>
            <Option name="outline_color" type="QString" value="255,214,10,255"/>
            <Option name="outline_style" type="QString" value="solid"/>
            <Option name="outline_width" type="QString" value="0.5"/>
            <Option name="outline_width_unit" type="QString" value="MM"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="2" type="fill">
        <layer class="SimpleFill">
          <Option type="Map">
            <Option name="color" type="QString" value="0,0,0,0"/>
            <Option name="outline_color" type="QString" value="0,230,118,255"/>
            <Option name="outline_style" type="QString" value="solid"/>
            <Option name="outline_width" type="QString" value="0.6"/>
            <Option name="outline_width_unit" type="QString" value="MM"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="3" type="fill">
        <layer class="SimpleFill">
          <Option type="Map">
            <Option name="color" type="QString" value="0,0,0,0"/>
            <Option name="outline_color" type="QString" value="160,160,160,255"/>
            <Option name="outline_style" type="QString" value="dot"/>
            <Option name="outline_width" type="QString" value="0.3"/>
            <Option name="outline_width_unit" type="QString" value="MM"/>
          </Option>
        </layer>
      </symbol>
    </symbols>
  </renderer-v2>
  <labeling type="simple">
    <settings>
      <text-style fieldName="if(lower(trim(review)) IN ('reject', 'rejected'), '', format_number(score, 2))" isExpression="1" fontSize="10" fontWeight="75" textColor="255,255,255,255">
        <text-buffer bufferDraw="1" bufferSize="0.8" bufferColor="0,0,0,255"/>
      </text-style>
      <placement placement="8"/>
      <rendering scaleVisibility="1" scaleMin="0" scaleMax="50000"/>
    </settings>
  </labeling>
  <fieldConfiguration>
    <field name="review">
      <editWidget type="ValueMap">
        <config>
          <Option type="Map">
            <Option name="map" type="List">
              <Option type="Map"><Option name="not reviewed" type="QString" value="{2839923C-8B7D-419E-B84B-CA2FE9B80EC7}"/></Option>
              <Option type="Map"><Option name="accepted" type="QString" value="accepted"/></Option>
              <Option type="Map"><Option name="rejected" type="QString" value="rejected"/></Option>
              <Option type="Map"><Option name="drawn" type="QString" value="drawn"/></Option>
            </Option>
          </Option>
        </config>
      </editWidget>
    </field>
  </fieldConfiguration>
</qgis>

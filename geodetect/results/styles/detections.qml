<!DOCTYPE qgis>
<qgis version="3.22.0" styleCategories="Symbology|Labeling|Forms" labelsEnabled="1">
  <renderer-v2 type="RuleRenderer">
    <rules key="root">
      <rule key="verdicts" label="Finds">
        <rule key="rule0" symbol="0" label="Confident (0.7 or more)" filter="review IS NULL AND score &gt;= 0.7"/>
        <rule key="rule1" symbol="1" label="Less sure" filter="ELSE"/>
        <rule key="rule2" symbol="2" label="Accepted or drawn" filter="lower(trim(review)) IN ('accept', 'accepted', 'drawn') OR (review IS NULL AND score IS NULL)"/>
        <rule key="rule3" symbol="3" label="Rejected" filter="lower(trim(review)) IN ('reject', 'rejected')"/>
      </rule>
      <rule key="heading" symbol="4" label="Heading, where measured" scalemaxdenom="15000" filter="attribute('heading_deg') IS NOT NULL AND lower(trim(coalesce(review, ''))) NOT IN ('reject', 'rejected')"/>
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
      <symbol name="4" type="fill">
        <layer class="GeometryGenerator">
          <Option type="Map">
            <Option name="SymbolType" type="QString" value="Line"/>
            <!-- Laid out in degrees, since the heading is from true north. It reaches a little past the nose. -->
            <Option name="geometryModifier" type="QString" value="
              with_variable('middle', transform(centroid($geometry), @layer_crs, 'EPSG:4326'),
              with_variable('reach', 0.7 * attribute('length_m') / 111320,
              with_variable('heading', radians(attribute('heading_deg')),
              make_line(centroid($geometry), transform(
                translate(@middle, @reach * sin(@heading) / cos(radians(y(@middle))), @reach * cos(@heading)),
                'EPSG:4326', @layer_crs)))))"/>
          </Option>
          <symbol name="@4@0" type="line">
            <layer class="MarkerLine">
              <Option type="Map">
                <Option name="placement" type="QString" value="lastvertex"/>
                <Option name="rotate" type="QString" value="1"/>
              </Option>
              <symbol name="@@4@0@0" type="marker">
                <layer class="SimpleMarker">
                  <Option type="Map">
                    <Option name="name" type="QString" value="filled_arrowhead"/>
                    <Option name="color" type="QString" value="0,229,255,255"/>
                    <Option name="outline_color" type="QString" value="0,0,0,255"/>
                    <Option name="size" type="QString" value="4"/>
                  </Option>
                </layer>
              </symbol>
            </layer>
          </symbol>
        </layer>
      </symbol>
    </symbols>
  </renderer-v2>
  <labeling type="simple">
    <settings>
      <text-style fieldName="if(lower(trim(review)) IN ('reject', 'rejected'), '', concat(if(label IN ('aircraft', 'tpp'), '', label || ' '), format_number(score, 2)))" isExpression="1" fontSize="10" fontWeight="75" textColor="255,255,255,255">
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

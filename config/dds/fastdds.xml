<?xml version="1.0" encoding="UTF-8"?>
<!-- Cyclone DDS 0.10.2, which a G1 runs, crashes on the type descriptions that Fast DDS 3 announces. -->
<profiles xmlns="http://www.eprosima.com">
  <participant profile_name="robustrl" is_default_profile="true">
    <rtps>
      <propertiesPolicy>
        <properties>
          <property><name>fastdds.type_propagation</name><value>disabled</value></property>
        </properties>
      </propertiesPolicy>
    </rtps>
  </participant>
</profiles>

<?xml version="1.0" encoding="UTF-8"?>
<!-- Binds 127.0.0.1 alone. It goes with ROS_AUTOMATIC_DISCOVERY_RANGE=SYSTEM_DEFAULT, because LOCALHOST adds a
     transport on every interface, which answers any machine that names this one as a static peer. -->
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>loopback</transport_id>
      <type>UDPv4</type>
      <maxInitialPeersRange>32</maxInitialPeersRange>
      <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>shared_memory</transport_id>
      <type>SHM</type>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="robustrl_loopback" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>shared_memory</transport_id>
        <transport_id>loopback</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
      <builtin>
        <!-- A tool that is open to the subnet hears of us only when we announce ourselves, by default every 3 s. -->
        <discovery_config><leaseAnnouncement><sec>0</sec><nanosec>500000000</nanosec></leaseAnnouncement></discovery_config>
        <!-- With a unicast locator of our own, it opens no multicast socket, which would hear other interfaces. -->
        <metatrafficUnicastLocatorList><locator><udpv4><address>127.0.0.1</address></udpv4></locator></metatrafficUnicastLocatorList>
        <initialPeersList>
          <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
          <!-- Sent on loopback only. Where that has multicast on, Cyclone DDS listens nowhere else. -->
          <locator><udpv4><address>239.255.0.1</address></udpv4></locator>
        </initialPeersList>
      </builtin>
      <!-- Cyclone DDS 0.10.2, which a G1 runs, crashes on the type descriptions that Fast DDS 3 announces. -->
      <propertiesPolicy>
        <properties>
          <property><name>fastdds.type_propagation</name><value>disabled</value></property>
        </properties>
      </propertiesPolicy>
    </rtps>
  </participant>
</profiles>

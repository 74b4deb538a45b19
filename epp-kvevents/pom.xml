<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
  xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.epp</groupId>
    <artifactId>epp-parent</artifactId>
    <version>0.2.0</version>
  </parent>
  <artifactId>epp-kvevents</artifactId>
  <description>The index of the prompt blocks that each endpoint has cached</description>

  <dependencies>
    <dependency>
      <groupId>io.epp</groupId>
      <artifactId>epp-datastore</artifactId>
    </dependency>
    <dependency>
      <groupId>com.dynatrace.hash4j</groupId>
      <artifactId>hash4j</artifactId>
    </dependency>
    <dependency>
      <groupId>org.msgpack</groupId>
      <artifactId>msgpack-core</artifactId>
    </dependency>
    <dependency>
      <groupId>org.zeromq</groupId>
      <artifactId>jeromq</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>io.epp</groupId>
      <artifactId>epp-datastore</artifactId>
      <type>test-jar</type>
    </dependency>
    <dependency>
      <groupId>tools.jackson.core</groupId>
      <artifactId>jackson-databind</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>

<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
  xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.epp</groupId>
    <artifactId>epp-parent</artifactId>
    <version>0.2.0</version>
  </parent>
  <artifactId>epp-scheduling</artifactId>
  <description>Plugin API, plugins, config loader and scheduler</description>

  <dependencies>
    <dependency>
      <groupId>io.epp</groupId>
      <artifactId>epp-datastore</artifactId>
    </dependency>
    <dependency>
      <groupId>io.epp</groupId>
      <artifactId>epp-kvevents</artifactId>
    </dependency>
    <dependency>
      <groupId>com.dynatrace.hash4j</groupId>
      <artifactId>hash4j</artifactId>
    </dependency>
    <dependency>
      <groupId>org.yaml</groupId>
      <artifactId>snakeyaml</artifactId>
    </dependency>
    <dependency>
      <groupId>io.epp</groupId>
      <artifactId>epp-datastore</artifactId>
      <type>test-jar</type>
    </dependency>
  </dependencies>

  <build>
    <resources>
      <resource>
        <directory>src/main/resources</directory>
      </resource>
      <resource>
        <directory>../config</directory>
        <includes>
          <include>*default.yaml</include>
          <include>precise.yaml</include>
        </includes>
        <targetPath>io/epp/scheduling/config</targetPath>
      </resource>
    </resources>
  </build>
</project>

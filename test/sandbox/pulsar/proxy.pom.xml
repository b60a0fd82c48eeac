<project xmlns="http://maven.apache.org/POM/4.0.0">
  <!-- Only names the jars to fetch. install.ts gives pulsar.version. -->
  <modelVersion>4.0.0</modelVersion>
  <groupId>dev.understudy</groupId>
  <artifactId>sandbox-pulsar-proxy</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <!-- Pulsar's own choice of versions. Without it Maven picks some that do not work together. -->
  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>org.apache.pulsar</groupId>
        <artifactId>pulsar</artifactId>
        <version>${pulsar.version}</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <dependencies>
    <dependency>
      <groupId>org.apache.pulsar</groupId>
      <artifactId>pulsar-proxy</artifactId>
      <version>${pulsar.version}</version>
    </dependency>
  </dependencies>
</project>

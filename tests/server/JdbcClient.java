import java.sql.*;
import java.util.*;

/** Prints what the PostgreSQL JDBC driver sees, for test_clients.py. */
public class JdbcClient {
    public static void main(String[] arguments) throws SQLException {
        try (Connection connection = DriverManager.getConnection(arguments[0], "oddduck", arguments[1])) {
            connection.setReadOnly(true);
            describe(connection.getMetaData());
            query(connection);
            interleave(connection);
        }
    }

    static void describe(DatabaseMetaData meta) throws SQLException {
        print("schemas", meta.getSchemas(), "TABLE_SCHEM");
        print("tables", meta.getTables(null, "public", "%", new String[] {"TABLE", "VIEW"}),
            "TABLE_NAME", "TABLE_TYPE", "REMARKS");
        print("columns", meta.getColumns(null, "public", "sales", "%"),
            "COLUMN_NAME", "TYPE_NAME", "COLUMN_SIZE", "IS_NULLABLE");
        print("view", meta.getColumns(null, "public", "odd\\_sales", "outlier%"), "COLUMN_NAME", "DATA_TYPE");
        print("primary key", meta.getPrimaryKeys(null, "public", "sales"), "COLUMN_NAME", "KEY_SEQ");
        print("foreign key", meta.getImportedKeys(null, "public", "sales"),
            "FKCOLUMN_NAME", "PKTABLE_NAME", "PKCOLUMN_NAME");
        print("indexes", meta.getIndexInfo(null, "public", "customers", false, true), "INDEX_NAME", "COLUMN_NAME");
        Map<String, Integer> types = new HashMap<>();
        for (ResultSet rows = meta.getTypeInfo(); rows.next(); ) {
            types.put(rows.getString("TYPE_NAME"), rows.getInt("DATA_TYPE"));
        }
        System.out.printf("types: float8 %d, numeric %d, timestamp %d, _text %d%n",
            types.get("float8"), types.get("numeric"), types.get("timestamp"), types.get("_text"));
        meta.getSQLKeywords();
    }

    /** From its fifth run, the driver names a statement and asks for results in binary. */
    static void query(Connection connection) throws SQLException {
        PreparedStatement statement = connection.prepareStatement(
            "SELECT id, amount, sold, outlier_columns FROM knn_outliers('sales', top => ?) WHERE sold > ? AND amount > ?");
        statement.setInt(1, 3);
        statement.setTimestamp(2, Timestamp.valueOf("2024-03-17 23:30:00"));
        statement.setBigDecimal(3, new java.math.BigDecimal("100.5"));
        ResultSetMetaData meta = statement.getMetaData();
        System.out.printf("result: %s(%d,%d)%n", meta.getColumnTypeName(2), meta.getPrecision(2), meta.getScale(2));
        for (int run = 0; run < 7; run++) {
            for (ResultSet rows = statement.executeQuery(); rows.next(); ) {
                System.out.println(rows.getInt(1) + " " + rows.getBigDecimal(2) + " " + rows.getTimestamp(3) + " "
                    + Arrays.toString((Object[]) rows.getArray(4).getArray()));
            }
        }
    }

    static void interleave(Connection connection) throws SQLException {
        connection.setAutoCommit(false);
        Statement statement = connection.createStatement();
        statement.setFetchSize(50);
        int count = 0;
        for (ResultSet rows = statement.executeQuery("SELECT id FROM sales"); rows.next(); count++) {
            if (count % 40 == 0) connection.createStatement().executeQuery("SELECT 1").close();
        }
        connection.commit();
        System.out.println("interleaved: " + count + " rows");
    }

    static void print(String title, ResultSet rows, String... columns) throws SQLException {
        StringJoiner all = new StringJoiner("; ");
        while (rows.next()) {
            StringJoiner row = new StringJoiner(" ");
            for (String column : columns) row.add(rows.getString(column));
            all.add(row.toString());
        }
        System.out.println(title + ": " + all);
    }
}

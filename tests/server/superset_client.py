"""Run by Superset's own Python: does through its REST API what a user does in its pages."""

import json
import os
import secrets
import sys

os.environ["SUPERSET_SECRET_KEY"] = secrets.token_hex()

from flask_migrate import upgrade
from superset.app import create_app

app = create_app()
app.config.update(WTF_CSRF_ENABLED=False)
password = secrets.token_hex()
with app.app_context():
    upgrade()
    app.appbuilder.add_permissions(update_perms=True)
    security = app.appbuilder.sm
    security.sync_role_definitions()
    security.add_user("admin", "Test", "Admin", "admin@example.com", security.find_role("Admin"), password)

browser = app.test_client()
headers = {}


def api(path, body=None):
    method = "GET" if body is None else "POST"
    response = browser.open(f"/api/v1/{path}", method=method, json=body, headers=headers)
    assert response.status_code in (200, 201), (path, response.text)
    return response.json


def chart(name, dataset, query):
    """Save a chart, then load its data as a dashboard does."""
    context = {"datasource": {"id": dataset, "type": "table"}, "queries": [query], "result_type": "full"}
    saved = {"slice_name": name, "viz_type": "table", "datasource_id": dataset, "datasource_type": "table"}
    number = api("chart/", saved | {"params": "{}", "query_context": json.dumps(context)})["id"]
    return api(f"chart/{number}/data/")["result"][0]["data"]


token = api("security/login", {"username": "admin", "password": password, "provider": "db"})["access_token"]
headers["Authorization"] = f"Bearer {token}"
database = api("database/", {"database_name": "shop", "sqlalchemy_uri": sys.argv[1]})["id"]
place = {"database": database, "schema": "public"}
call = api("dataset/", place | {"table_name": "scored", "sql": "SELECT * FROM outliers('sales')"})["id"]
view = api("dataset/", place | {"table_name": "odd_sales"})["id"]

tables = api(f"database/{database}/tables/?q=(schema_name:public)")["result"]
month = {"columnType": "BASE_AXIS", "sqlExpression": "sold", "label": "sold", "timeGrain": "P1M"}
flagged = {"col": "is_outlier", "op": "IS TRUE"}
first = {"col": "outlier_rank", "op": "==", "val": 1}
typed = {"database_id": database, "schema": "public", "sql": "SELECT * FROM outliers('sales', top => 3)"}
seen = {
    "tables": {table["value"]: table["type"] for table in tables},
    "view_columns": {each["column_name"]: each["type"] for each in api(f"dataset/{view}")["result"]["columns"]},
    "worst": chart(
        "Worst",
        call,
        {"columns": ["id", "outlier_reason"], "filters": [flagged], "orderby": [["outlier_score", False]]},
    ),
    "by_month": sorted(
        chart("By month", call, {"columns": [month], "metrics": ["count"]}), key=lambda row: row["sold"]
    ),
    "from_view": chart("From a view", view, {"columns": ["id"], "filters": [first]}),
    "sql_lab": api("sqllab/execute/", typed)["data"],
}
print(json.dumps(seen))

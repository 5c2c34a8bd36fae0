from examples import flight_booking as example
from threadkeep.graphs import agent
from threadkeep.testing import FunctionModel


def test_example_pays_once_and_releases_the_hold_of_a_declined_card(make_app):
    tools = [example.search_flights, example.hold_seat, example.pay]
    app = make_app({"booking": agent(FunctionModel(example.stand_in), tools=tools)})
    airline = example.Airline(balances={"ana": 50_000, "bo": 2_000})
    for traveller in airline.balances:
        example.book(app, airline, traveller)
    assert airline.balances == {"ana": 35_800, "bo": 2_000}
    kept, released = app.calls.list(tool="hold_seat")
    assert (list(airline.holds), released.status) == ([kept.key], "compensated")
    assert [request.status for request in app.approvals.list()] == ["approved", "approved"]

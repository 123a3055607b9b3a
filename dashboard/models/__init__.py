from dashboard.models.alerts import Alert as Alert
from dashboard.models.alerts import Channel as Channel
from dashboard.models.alerts import Notification as Notification
from dashboard.models.deliveries import Delivery as Delivery
from dashboard.models.reports import Report as Report
from dashboard.models.reports import Schedule as Schedule
from dashboard.models.tokens import ApiToken as ApiToken

from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('clusters', '0017_label_samples'),
    ]

    operations = [
        migrations.AddIndex(
            model_name='daemonset',
            index=models.Index(condition=models.Q(('removed_at', None)), fields=['cluster', 'judged_health', 'removed_at'], name='current_healths'),
        ),
        migrations.AddIndex(
            model_name='node',
            index=models.Index(condition=models.Q(('removed_at', None)), fields=['pool', 'kernel_version', 'os_image', 'kubelet_version', 'cluster', 'removed_at'], name='current_node_kinds'),
        ),
    ]

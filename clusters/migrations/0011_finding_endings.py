import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('clusters', '0010_agents_and_evidence'),
    ]

    operations = [
        migrations.AddField(
            model_name='cluster',
            name='kube_context',
            field=models.CharField(blank=True, default='', help_text="What suggested commands give as --context. Empty is the cluster's name.", max_length=253, verbose_name='kubectl context'),
        ),
        migrations.AddField(
            model_name='finding',
            name='absences',
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name='finding',
            name='note',
            field=models.TextField(blank=True, default=''),
        ),
        migrations.AddField(
            model_name='finding',
            name='outcome',
            field=models.CharField(blank=True, default='', max_length=20),
        ),
        migrations.AddField(
            model_name='finding',
            name='requirement',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='findings', to='clusters.requirement'),
        ),
        migrations.AddField(
            model_name='finding',
            name='requirements',
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name='finding',
            name='successor',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='clusters.finding'),
        ),
        migrations.AddField(
            model_name='finding',
            name='unconfirmed_since',
            field=models.DateTimeField(null=True),
        ),
        migrations.CreateModel(
            name='RequirementStanding',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('node_selector', models.TextField(blank=True)),
                ('matching', models.PositiveIntegerField()),
                ('pools', models.JSONField(default=dict)),
                ('cluster', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='standings', to='clusters.cluster')),
                ('requirement', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='standings', to='clusters.requirement')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('cluster', 'requirement'), name='one_standing')],
            },
        ),
    ]

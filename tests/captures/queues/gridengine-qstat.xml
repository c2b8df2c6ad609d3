<?xml version='1.0'?>
<job_info  xmlns:xsd="http://arc.liv.ac.uk/repos/darcs/sge/source/dist/util/resources/schemas/qstat/qstat.xsd">
  <queue_info>
    <job_list state="running">
      <JB_job_number>1</JB_job_number>
      <JAT_prio>0.75000</JAT_prio>
      <JB_name>arr</JB_name>
      <JB_owner>tester</JB_owner>
      <state>r</state>
      <JAT_start_time>2027-01-08T22:33:20</JAT_start_time>
      <queue_name>all.q@node1</queue_name>
      <slots>1</slots>
      <tasks>1</tasks>
      <full_job_name>arr</full_job_name>
      <hard_request name="h_vmem" resource_contribution="0.000000">200M</hard_request>
      <hard_request name="h_rt" resource_contribution="0.000000">600</hard_request>
      <binding>NONE</binding>
    </job_list>
    <job_list state="running">
      <JB_job_number>1</JB_job_number>
      <JAT_prio>0.75000</JAT_prio>
      <JB_name>arr</JB_name>
      <JB_owner>tester</JB_owner>
      <state>r</state>
      <JAT_start_time>2027-01-08T22:33:20</JAT_start_time>
      <queue_name>all.q@node1</queue_name>
      <slots>1</slots>
      <tasks>2</tasks>
      <full_job_name>arr</full_job_name>
      <hard_request name="h_vmem" resource_contribution="0.000000">200M</hard_request>
      <hard_request name="h_rt" resource_contribution="0.000000">600</hard_request>
      <binding>NONE</binding>
    </job_list>
    <job_list state="running">
      <JB_job_number>2</JB_job_number>
      <JAT_prio>0.25000</JAT_prio>
      <JB_name>f</JB_name>
      <JB_owner>tester</JB_owner>
      <state>r</state>
      <JAT_start_time>2027-01-08T22:33:24</JAT_start_time>
      <queue_name>all.q@node1</queue_name>
      <slots>1</slots>
      <tasks>1</tasks>
      <full_job_name>f</full_job_name>
      <hard_request name="h_vmem" resource_contribution="0.000000">100M</hard_request>
      <binding>NONE</binding>
    </job_list>
  </queue_info>
  <job_info>
    <job_list state="pending">
      <JB_job_number>1</JB_job_number>
      <JAT_prio>0.00000</JAT_prio>
      <JB_name>arr</JB_name>
      <JB_owner>tester</JB_owner>
      <state>qw</state>
      <JB_submission_time>2027-01-08T22:33:20</JB_submission_time>
      <queue_name></queue_name>
      <slots>1</slots>
      <tasks>3-6:1</tasks>
      <full_job_name>arr</full_job_name>
      <hard_request name="h_vmem" resource_contribution="0.000000">200M</hard_request>
      <hard_request name="h_rt" resource_contribution="0.000000">600</hard_request>
      <binding>NONE</binding>
    </job_list>
    <job_list state="pending">
      <JB_job_number>2</JB_job_number>
      <JAT_prio>0.00000</JAT_prio>
      <JB_name>f</JB_name>
      <JB_owner>tester</JB_owner>
      <state>qw</state>
      <JB_submission_time>2027-01-08T22:33:24</JB_submission_time>
      <queue_name></queue_name>
      <slots>1</slots>
      <tasks>2,3</tasks>
      <full_job_name>f</full_job_name>
      <hard_request name="h_vmem" resource_contribution="0.000000">100M</hard_request>
      <binding>NONE</binding>
    </job_list>
    <job_list state="pending">
      <JB_job_number>3</JB_job_number>
      <JAT_prio>0.00000</JAT_prio>
      <JB_name>dep</JB_name>
      <JB_owner>tester</JB_owner>
      <state>hqw</state>
      <JB_submission_time>2027-01-08T22:33:31</JB_submission_time>
      <queue_name></queue_name>
      <slots>1</slots>
      <full_job_name>dep</full_job_name>
      <hard_request name="h_vmem" resource_contribution="0.000000">100M</hard_request>
      <predecessor_jobs_req>1</predecessor_jobs_req>
      <predecessor_jobs_req>2</predecessor_jobs_req>
      <predecessor_jobs>1</predecessor_jobs>
      <predecessor_jobs>2</predecessor_jobs>
      <binding>NONE</binding>
    </job_list>
  </job_info>
</job_info>

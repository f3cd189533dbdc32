# sreport's reports have a title, a period and their columns, even with no usage.
period=(start=2020-03-01 end=2020-03-02)
sreport cluster AccountUtilizationByUser "${period[@]}"
sreport -t hours -T cpu,mem cluster UserUtilizationByAccount "${period[@]}"
sreport -P user top topcount=3 "${period[@]}"
status sreport -n user topusage "${period[@]}"
